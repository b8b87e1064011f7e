services:
  serving:
    # The exports load in this version's runtime. The image is built for amd64 only.
    image: tensorflow/serving:${TF_SERVING_VERSION:-2.20.0}
    platform: linux/amd64
    # The image's own entry point adds flags for a single model.
    entrypoint: tensorflow_model_server
    command:
      - --rest_api_port=8501
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=5
      # Each export's batching_params.pbtxt says how its requests may be joined.
      - --enable_batching
      - --enable_per_model_batching_parameters
    ports:
      # There is no authentication, so only this machine may connect.
      - 127.0.0.1:8501:8501
    volumes:
      - .:/models:ro
    restart: unless-stopped
