"""The store of lessons, and the search by words that skills use too."""
