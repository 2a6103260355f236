import sys

from diffcut._cli.main import main

sys.exit(main())
