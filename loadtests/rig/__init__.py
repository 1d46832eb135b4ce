"""Starting what is tested: programs, a standalone, a cluster, hosts and proxies."""
