"""Times egocast beside what one would write without it. See docs/performance.md."""
