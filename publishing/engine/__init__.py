"""What a publish does in the engine process. No Django import."""
