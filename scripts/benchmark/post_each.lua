-- For wrk: posts each line of a file once, and exits with 0 as soon as all have got a 201.
local file, has_ended, is_checked
local unanswered = 0

local function fail(reason)
  io.stderr:write(reason, "\n")
  os.exit(1)
end

function init(args)
  file = assert(io.open(args[1]))
end

function request()
  -- wrk only inspects the first request that it asks for. After the last line, it still needs some.
  local body = is_checked and file:read()
  has_ended, is_checked = body == nil and is_checked, true
  if not body then
    return wrk.format("GET", "/")
  end
  unanswered = unanswered + 1
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end

function response(status, _, body)
  if status == 201 then
    unanswered = unanswered - 1
  elseif status ~= 200 then
    fail(status .. " " .. body)
  end
  if has_ended and unanswered == 0 then
    os.exit(0)
  end
end

function done()
  fail("some lines got no reply in time")
end
