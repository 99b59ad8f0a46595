"""What `doctor` advises a host that lacks an engine, a GPU or an adapter."""

ENGINE = {
    "docker": "install and start Docker (Debian: docker.io) and join the group docker, "
    "set DOCKER_HOST to an engine or to Podman's socket, or use --engine host",
    "unix": "start the engine that listens there, and see that you may write to its socket",
    "ssh": "make `ssh MACHINE docker version` work with no question asked: add your key to an "
    "agent, the machine to known_hosts, and your user there to the group docker",
    "tcp": "start the engine with --tlsverify, for a certificate that names this address, and "
    "give `tls` the folder of ca.pem, cert.pem and key.pem",
    "host": "install bash",
    "apptainer": "install Apptainer or load its module; with `slurm`, run on a login node",
}
# For a host that has no GPU, and for one whose GPU no job can be given.
GPU = {
    "docker": (
        "use a host with an NVIDIA GPU, its driver and the NVIDIA Container Toolkit",
        "make nvidia-smi work on the host; install the NVIDIA Container Toolkit and restart the "
        "engine, or for CDI (Podman 5.4, Docker 25) run `nvidia-ctk cdi generate`",
    ),
    "apptainer": (
        "use a host with an NVIDIA GPU and its driver",
        "make `apptainer exec --nv IMAGE nvidia-smi` work on the host",
    ),
    "slurm": (
        "give the host's `slurm` entry a `gres`, such as gpu:4; `sinfo -o '%P %G'` lists them",
        "see that `gres` and `partition` match `sinfo -o '%P %G'`, and that nvidia-smi works in "
        "a job there",
    ),
    "host": ("use a host with an NVIDIA GPU and its driver", "make nvidia-smi work on the host"),
}
ADAPTER = {
    "rdma": "use a host with an InfiniBand or RoCE adapter whose link is up, and load ib_uverbs",
    "omnipath": "use a host with an Omni-Path card whose link is up, and load the module hfi1",
    "portals": "use a host with a BXI adapter; for Portals 4 in software, require a label instead",
}
