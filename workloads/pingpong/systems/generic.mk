# Any machine: both ranks share the first visible GPU, and UCX picks its own devices.
GPUS := 0 0
HCAS :=
