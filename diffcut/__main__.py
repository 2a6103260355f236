import sys

from diffcut._commands.cli.main import main

sys.exit(main())
