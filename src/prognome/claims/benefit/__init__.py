"""Randomised trials with two arms: who gains more from the treatment than from the control."""
