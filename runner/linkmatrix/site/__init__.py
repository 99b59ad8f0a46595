"""What image builds and downloads need from the site they run at: mirrors, proxies, trust."""
