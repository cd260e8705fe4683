"""``python -m prognome``."""

from prognome.cli import main

raise SystemExit(main())
