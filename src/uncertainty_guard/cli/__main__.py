from uncertainty_guard.cli import main

raise SystemExit(main())
