"""What each release of Ray and TensorFlow did, as tables and named predicates."""
