# Any machine: both ranks share the first visible GPU, and each layer picks its own adapter.
GPUS := 0 0
HCAS :=
