"""Google's generateContent dialect, for the Gemini API and Vertex AI."""
