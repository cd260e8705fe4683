"""Participants and their scores, from text files, workbooks, SPSS and Stata."""
