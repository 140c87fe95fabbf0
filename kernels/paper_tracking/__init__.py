"""The paper's fixed steps on complex neurons, behind the controller's calls: as a correction, or direct."""
