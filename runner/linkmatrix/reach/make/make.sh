#!/usr/bin/env bash
# Stands for $(MAKE) in a dry run, and for `make` on PATH, since some makefiles set MAKE to that.
# Only a make that believes that it has started again leaves its makefiles alone under --always-make.
IFS=: read -r -a folders <<<"$PATH"
for folder in "${folders[@]}"; do
  [[ ! -x $folder/make || $folder/make -ef $0 ]] || break
done
MAKE_RESTARTS=1 "$folder/make" "$@"
status=$?
echo "linkmatrix leaves ${MAKELEVEL:-0}"
exit $status
