"""Stop, before anything is fitted, on data that would give a flattering or meaningless result."""
