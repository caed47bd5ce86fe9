def brief(episode):
    return len(episode["reply"]) < 200
