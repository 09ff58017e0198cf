# Groups made-up words by their letters.
use strict;
use warnings;

my ($state, %groups) = (1);
for (1 .. 150_000) {
    my $word = '';
    for (1 .. 6) {
        $state = ($state * 1103515245 + 12345) % 2147483648;
        $word .= chr(97 + ($state >> 16) % 26);
    }
    push @{ $groups{ join '', sort split //, $word } }, { word => $word, upper => uc $word };
}
print scalar(keys %groups), "\n";
