from linkmatrix.cli import main

raise SystemExit(main())
