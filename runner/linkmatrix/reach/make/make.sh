#!/bin/bash
# Stands for $(MAKE) in a dry run. Only a make that believes that it has started again leaves its
# makefiles alone under --always-make.
MAKE_RESTARTS=1 make "$@"
echo "linkmatrix leaves $MAKELEVEL"
