"""Every stated limit on what users bring. The manual's table is generated from this file."""

MESSAGE_CHARACTERS = 100_000  # one message as typed; Slack itself stops at 40,000
TEXT_FILE_BYTES = 256_000  # text files and PDFs' text in one message; a larger file is unread, a PDF is cut off
IMAGE_BYTES = 10_000_000  # images of one message together; larger ones are named as unread
PDF_BYTES = 10_000_000  # PDFs of one message together; larger ones are named as unread
PDF_PAGES = 100  # pages read from one PDF; the text says what was left out
PDF_SECONDS = 10  # reading one PDF; a slower one is named as unread
PDF_MEMORY_BYTES = 512_000_000  # memory for reading one PDF, on Linux; one that needs more is named as unread
ATTACHMENTS = 10  # files read from one message
NOTE_CHARACTERS = 2_000  # one note; all notes of a channel may take a quarter of `tokens`
PERSONA_CHARACTERS = 8_000  # a persona or a template
SESSION_QUEUE = 100  # messages waiting for a reply in one session
SERVER_QUEUE = 5_000  # messages waiting for a reply in one server
TOTAL_QUEUE = 20_000  # messages waiting for a reply in one process
THREAD_REPLIES = 50  # earlier replies read when the bot is asked in a thread
THREAD_IMAGES = 4  # images of those replies and of the root that the model is shown
EDIT_SECONDS = 900  # the age up to which a message that is edited to mention the bot is answered
ANSWER_SECONDS = 900  # the age up to which a request that came while the bot was away is answered
ACTIVE_DAYS = 14  # days for which a quiet thread or DM is still checked for what was missed while the bot was away
LEARNED_FOR_SUMMARY = 100  # the newest learned messages of a channel or thread that summaries and facts are made from
IMPORT_BYTES = 4_000_000_000  # an imported file, or the unpacked history in a zip
