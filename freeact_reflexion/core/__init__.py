"""The turn, the attempt loop and the step loop. Everything else joins in through `Hooks`."""
