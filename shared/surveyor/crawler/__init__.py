"""The frontier, the planner, the fetcher and the local runner."""
