import sys

from minife.cli import main

sys.exit(main())
