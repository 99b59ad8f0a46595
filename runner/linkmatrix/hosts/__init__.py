"""The machines of a run: their hardware, and which of them takes each job."""
