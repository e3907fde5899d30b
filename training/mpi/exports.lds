{
  global: CotangentJoinMpi;
  local: *;
};
