# A forecaster beside the baselines. With past=labels it needs no video.
goal: forecast
name: forecast
