"""What all services share of Kafka: connecting, topics, reading and confirmed writing."""
