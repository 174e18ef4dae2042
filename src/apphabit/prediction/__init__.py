"""Which app a person opens next."""
