{ Free Pascal describes its frames only in .debug_frame, and leaves out the pushed registers. }
program chain;

uses cmem;

var kept: pointer;

procedure leaf(size: longint);
begin
  getmem(kept, size);
end;

{ It keeps its arguments across a call, so it pushes registers. }
procedure middle(size, more: longint);
begin
  leaf(size);
  leaf(size + more);
end;

begin
  middle(1000, 1000);
end.
