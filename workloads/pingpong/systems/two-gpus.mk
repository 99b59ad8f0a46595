# A GPU for each rank; each layer picks its own adapter.
GPUS := 0 1
HCAS :=
