"""`python -m rmdc`."""

import sys

from rmdc.cli.main import main

sys.exit(main())
