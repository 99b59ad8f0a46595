# Every make of a dry run reads this first. make brings its makefiles up to date even then, so this
# recipe really runs, with all that the project's makefiles export.
$(MAKEFILE_LIST): linkmatrix-probe
	@printf 'linkmatrix enters %s\t%s\t' '$(MAKELEVEL)' "$$(pwd -P)"; \
	env | grep -Ev '^(MAKE[A-Z_]*|MFLAGS|_|SHLVL|OLDPWD|HOSTNAME|HOME|TMPDIR)=' | sort | tr '\n\t' '  '; echo
.PHONY: linkmatrix-probe
.NOTPARALLEL:
MAKEFILE_LIST :=
