"""Link checks: facts are read from binaries without running them, then rules judge the facts."""
