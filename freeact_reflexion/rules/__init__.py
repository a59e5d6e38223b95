"""Standing rules: shows them in every turn, and keeps new ones that the user has stated."""
