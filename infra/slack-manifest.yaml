# Paste this into "Create New App > From a manifest" at https://api.slack.com/apps.
# For HTTP mode, set socket_mode_enabled to false and fill in the two URLs.
display_information:
  name: dbabot
  description: Runs DBA procedures with approval, live progress and an audit trail
features:
  bot_user:
    display_name: dbabot
    always_online: true
  slash_commands:
    - command: /dba
      description: Run a DBA procedure
      usage_hint: switchover orders to=db2
      should_escape: false
      # url: https://dbabot.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # Lists that are too long for a card.
      - files:write
      # Full names for the audit trail.
      - users:read
      # Roles that are given to user groups.
      - usergroups:read
      # Optional: finding a card again when Slack's answer to posting it was lost.
      - channels:history
      - groups:history
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
    # request_url: https://dbabot.example.com/slack/events
