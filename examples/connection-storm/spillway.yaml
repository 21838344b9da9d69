# The registry takes a second for each device and bears 1,000 at a time, so it can do 1,000 a second.
connections:
  pace: 950/s
