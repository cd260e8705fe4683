"""Which networks and tasks matter: the main analysis with only each, and without it."""
