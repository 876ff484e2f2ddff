-- wrk's script for both sides: it makes every request different and checks every answer.
-- Its argument is a Lua file that wrk.js writes. It runs on one thread.

local threads = {}
function setup(thread) threads[#threads + 1] = thread end

local BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local BASE58 = BASE64:gsub("[0OIl+/]", "")
local function digits(alphabet, number)
  local text = ""
  for _ = 1, 4 do
    text = alphabet:sub(number % #alphabet + 1, number % #alphabet + 1) .. text
    number = math.floor(number / #alphabet)
  end
  return text
end

local work, pieces, builds, saved
number, wrong, refused, example = 0, 0, 0, ""

function init(args)
  work = dofile(args[1])
  number = work.first
  wrk.headers["Content-Type"] = "application/json"
  builds = work.builds and io.lines(work.builds)
  saved = work.save and assert(io.open(work.save, "w"))
  if work.body then
    pieces = {}
    for piece in (work.body .. work.slot):gmatch("(.-)" .. work.slot) do pieces[#pieces + 1] = piece end
  end
end

function request()
  number = number + 1
  if builds then
    local build = builds()
    -- Having run out, it sends what is refused: a repeated commit would be cheap and pass.
    if not build then builds = function() end end
    wrk.headers["Idempotency-Key"] = build and build:match('"digest":"(.-)"') or "none"
    return wrk.format("POST", nil, nil, build and '{"build":' .. build .. "}" or '{"the Builds":"ran out"}')
  elseif pieces then
    local amount = work.slot == "<hex>" and ("%016x"):format(number) or digits(BASE64, number)
    local body = table.concat(pieces, amount)
    if work.base58Slot then body = body:gsub(work.base58Slot, digits(BASE58, number)) end
    if work.wallets then body = body:gsub("<wallet>", work.wallets[number % #work.wallets + 1]) end
    return wrk.format("POST", nil, nil, body)
  end
  return wrk.format("GET")
end

local function is_right(body)
  for _, part in ipairs(work.expect) do
    if not body:find(part, 1, true) then return false end
  end
  for _, part in ipairs(work.forbid) do
    if body:find(part, 1, true) then return false end
  end
  return true
end

function response(status, _, body)
  if status == 429 and work.mayRefuse then
    refused = refused + 1
  elseif status ~= 200 or not is_right(body) then
    wrong, example = wrong + 1, status .. " " .. body:sub(1, 2000)
  elseif saved then
    saved:write(body, "\n")
    saved:flush()
  end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  io.write(('RESULT {"requests":%d,"seconds":%f,"p50":%f,"p99":%f,"last":%d,"wrong":%d,"refused":%d,"lost":%d}\n%s\n'):format(
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    thread:get("number"), thread:get("wrong"), thread:get("refused"),
    errors.connect + errors.read + errors.write + errors.timeout, thread:get("example")))
end
