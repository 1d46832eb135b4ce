"""The fixed workloads, timed on Tradewind and on its peers."""
