"""Hide scores on purpose and compare the imputers (Liang and Scheinost 2020, section 2.3)."""
