"""Features as models see them: filled and adjusted by what the training people teach."""
