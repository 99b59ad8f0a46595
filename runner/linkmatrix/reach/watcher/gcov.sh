#!/bin/bash
# Runs gcov in each folder below the working one. Each holds unit.gcno, and perhaps unit.gcda.
# Only the gcov of a compiler's own version reads its files, so each one at hand is tried.

set +e
readers=(gcov)
for name in $(compgen -c | grep -E '(^|-)(gcov|llvm-cov)(-[0-9.]+)?$' | sort -u); do
  if [[ $name == *llvm-cov* ]]; then readers+=("$name gcov"); else readers+=("$name"); fi
done

read_with() {
  rm -f ./*.gcov ./*.gcov.json.gz
  $1 -i -m unit.gcno >/dev/null 2>said && ! grep -qiE 'version|mismatch|corrupt|invalid' said
}

for unit in */; do
  cd "$unit" || exit
  for reader in "${readers[@]}"; do
    if read_with "$reader"; then
      : >./done
      readers=("$reader" "${readers[@]:0:20}")
      break
    fi
  done
  cd ..
done
