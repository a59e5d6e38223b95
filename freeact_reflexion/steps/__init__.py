"""The step loop: ask the model, run its action, show it the result, until it answers."""
