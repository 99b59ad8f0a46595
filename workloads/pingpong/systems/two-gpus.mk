# A GPU for each rank; UCX picks its own devices.
GPUS := 0 1
HCAS :=
