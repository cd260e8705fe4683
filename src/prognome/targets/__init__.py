"""What is predicted: a measure, a latent factor, a change or a class. Targets never see images."""
