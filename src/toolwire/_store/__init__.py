"""The store: conversations and claims on calls, in any database that SQLAlchemy reaches."""
