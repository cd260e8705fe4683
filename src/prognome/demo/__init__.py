"""The simulated studies of ``prognome demo``."""

from prognome.demo.cohorts import (
    NEW_PATIENT,
    NEW_PEOPLE,
    PLANTED_MM,
    write_demo,
    write_treatment,
    write_trial,
)

__all__ = [
    "NEW_PATIENT",
    "NEW_PEOPLE",
    "PLANTED_MM",
    "write_demo",
    "write_treatment",
    "write_trial",
]
