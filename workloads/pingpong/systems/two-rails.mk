# A GPU for each rank, each beside an InfiniBand adapter of its own.
GPUS := 0 1
HCAS := mlx5_0:1 mlx5_1:1
