"""The store of rules and lessons, and the retriever that they share with skills and past sessions."""
