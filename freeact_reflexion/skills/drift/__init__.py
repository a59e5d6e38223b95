"""The drift guard: notices when a skill's inputs differ from those that it was made for."""
