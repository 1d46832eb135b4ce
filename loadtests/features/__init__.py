"""What single features cost. Each program is `feature NAME`."""
