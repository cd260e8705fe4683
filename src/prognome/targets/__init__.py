"""What is predicted: one measure, a latent factor, or a change. Targets never see images."""
