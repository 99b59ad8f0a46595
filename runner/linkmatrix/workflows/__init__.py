"""What the commands do, each as a short list of steps over the packages below."""
